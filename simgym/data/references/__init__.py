"""Model-written references in an interpreter's style: the salami technique, or any combination of the four actions."""
