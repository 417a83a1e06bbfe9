"""What is indexed after the messages, since it is slow: the text of documents, and embeddings."""
