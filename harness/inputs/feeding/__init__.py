"""Give each input of each model its values."""
