from trodden.cli.main import main

main()
