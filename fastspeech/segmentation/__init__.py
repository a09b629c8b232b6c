"""Long recordings and their scripts, cut into the clips of an ordinary corpus."""
