"""Groups findings into alerts and alerts into messages, and delivers those to the receivers."""
