"""Small controls, dialogs and wording, which know nothing of the window's state."""
