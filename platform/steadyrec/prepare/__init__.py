"""What a method needs before it trains, computed once and stored."""
