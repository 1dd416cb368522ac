"""Sound banks: dry recordings by class and split, from public corpora, users' folders or a synthesiser."""
