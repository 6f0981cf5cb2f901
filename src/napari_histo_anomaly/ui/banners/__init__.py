"""Messages and questions that lie on the canvas. In the dock they would move the buttons under the pointer."""
