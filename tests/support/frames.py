"""Questions about one stack, a tuple of frames with the root first."""

# The calls of the shape "chain" in Shapes.java.
JAVA_CHAIN = ("Shapes.chain", "Shapes.first", "Shapes.second", "Shapes.third", "Shapes.fourth")


def is_rooted(stack):
    return stack[0] not in ("[broken]", "[truncated]", "[unknown]")


def has_all_frames(stack):
    return {"[broken]", "[truncated]", "[partial]"}.isdisjoint(stack)


def is_whole(stack):
    return has_all_frames(stack) and {"[interpreted]", "[unknown]"}.isdisjoint(stack)


def in_order(stack, *frames):
    rest = iter(stack)
    return all(frame in rest for frame in frames)


def has_run(stack, *frames):
    """Whether it has these frames in a row."""
    return any(stack[at:at + len(frames)] == frames for at in range(len(stack)))


def has_calls(stack, *frames):
    """The same, not counting a runtime's stubs."""
    return has_run(tuple(frame for frame in stack if not frame.startswith("[stub ")), *frames)
