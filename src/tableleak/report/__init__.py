"""Typed results in, and every sentence and page that a user reads of them out."""
