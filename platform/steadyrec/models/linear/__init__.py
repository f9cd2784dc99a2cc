"""Methods that are solved rather than trained."""
