"""Helpers that know nothing of wheels or builds."""
