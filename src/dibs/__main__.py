from dibs.cli.main import main

main()
