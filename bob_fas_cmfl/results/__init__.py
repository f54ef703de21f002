"""What a run leaves: its folder, its score files and its closing words."""
