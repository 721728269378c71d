"""One `datasets` builder per corpus, all giving the same example schema."""
