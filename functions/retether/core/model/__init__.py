"""The things that retether reasons about: links, what is wanted, what is there, and who called."""
