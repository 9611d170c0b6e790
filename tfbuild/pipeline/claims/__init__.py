"""Checking what a wheel's name and metadata promise, where that takes its source or its build."""
