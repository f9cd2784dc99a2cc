"""The figures and the HTML page of a finished sweep."""
