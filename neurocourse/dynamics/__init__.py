"""Models written as equations, solved by orthogonal collocation on finite elements."""
