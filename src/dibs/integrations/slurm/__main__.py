from dibs.integrations.slurm.dispatch import main

main()
