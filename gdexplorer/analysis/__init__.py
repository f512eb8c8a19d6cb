"""What a run or a landscape means: the diagnosis, landscape analyses and step inspection."""
