"""Speech Synthesis Markup Language."""
