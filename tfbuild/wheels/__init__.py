"""Reading, checking, changing and writing wheels. Nothing here knows of builds."""
