"""Each migration rewrites an earlier release's save as today's settings. No other code knows of earlier formats."""
