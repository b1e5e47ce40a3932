"""From raw inputs to what the networks see, and from their draws back to the user's units, in the graph."""
