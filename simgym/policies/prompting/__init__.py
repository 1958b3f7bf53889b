"""What goes into a prompt besides its wording: statistics and examples."""
