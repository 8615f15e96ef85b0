from retether.cli.app import main

main()
