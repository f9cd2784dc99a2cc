"""Reading interaction logs and splitting them."""
