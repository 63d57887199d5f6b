"""Ways to change a table so that it gives less away. Importing this package needs no extra."""
