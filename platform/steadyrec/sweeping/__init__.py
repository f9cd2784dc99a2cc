"""Search spaces, trials, finalists and the champion."""
