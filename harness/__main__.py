"""The command's entry. It imports nothing until it can catch Ctrl-C."""


def main() -> None:
    try:
        from harness.cli import app

        app.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
