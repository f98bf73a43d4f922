from hebspace_cli.cli.main import main

main()
