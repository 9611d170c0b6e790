"""Turns a target into actions. All that needs an index or a credential happens here."""
