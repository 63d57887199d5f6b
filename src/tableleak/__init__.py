"""Test a synthetic table for leaks of its training rows, repair it, and test it again."""
