"""The command's entry. It imports no library until it can catch Ctrl-C."""

import gc


def main() -> None:
    gc.set_threshold(20_000)  # at the usual 700, collecting takes a tenth of a large comparison
    try:
        from harness.cli import app

        app.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
