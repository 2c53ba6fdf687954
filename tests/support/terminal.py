"""A real terminal, with a tmux server of its own behind it."""
import shlex

from harness import need, wait_until


class Terminal:
    def __init__(self, work, *command, env=None, rows=40):
        self.work = work
        socket = work.path / f"tmux{len(work.started)}"
        self.tmux = [need("tmux"), "-u", "-f", "/dev/null", "-S", socket]
        work.start(*self.tmux, "-D")
        wait_until(socket.exists, "tmux")
        settings = {"TERM": "screen", "LC_ALL": "C.UTF-8", "NO_COLOR": "", "PAGER": "less", **(env or {})}
        line = shlex.join(["env", *(f"{name}={value}" for name, value in settings.items()), *map(str, command)])
        self.send("new-session", "-d", "-x", 130, "-y", rows, "sh", "-c", f'trap : INT; {line}; echo "status $?"; cat')

    def send(self, *arguments):
        return self.work.run(*self.tmux, *arguments).stdout

    def press(self, *keys):
        self.send("send-keys", *keys)

    def text(self, escapes=False):
        return self.send("capture-pane", "-p", *(["-e"] if escapes else []))

    def wait_for(self, *parts, without=None):
        """Gives the screen once it shows all the parts."""
        def shown():
            self.last = self.text()
            return all(part in self.last for part in parts) and not (without and without in self.last) and self.last

        try:
            return wait_until(shown, parts)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen shows:\n{self.last}") from None
