"""`python -m leansvm`"""

from .cli import main

raise SystemExit(main())
