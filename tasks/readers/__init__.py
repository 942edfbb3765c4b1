"""Files as people save them: bytes become rows (`files`), rows become entries (`columns`), and those items."""
