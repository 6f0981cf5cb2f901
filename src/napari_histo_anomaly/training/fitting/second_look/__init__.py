"""Makes a second look: fine-tunes it whole or fits only its head, gives it exits, and adapts it to verdicts."""
