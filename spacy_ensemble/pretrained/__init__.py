"""A frozen Hugging Face encoder, whose output the members read. It needs PyTorch."""
