"""Reading the vault. Every function takes a `View` and names only the view's tables, which is what scopes it."""
