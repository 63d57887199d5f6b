"""How people spell labels, numbers and dates: text in and values out, and back."""
