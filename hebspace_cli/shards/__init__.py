"""Reading, splicing and writing corpus files."""
