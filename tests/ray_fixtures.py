"""The Ray that the tests share."""
