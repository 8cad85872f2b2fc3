from emcli.cli.main import main

main()
