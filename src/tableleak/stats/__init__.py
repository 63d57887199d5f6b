"""Statistics: scores and labels in, estimates out. Nothing here sees a table."""
