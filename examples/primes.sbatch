#!/bin/bash
#SBATCH --job-name=primes
#SBATCH --array=1-4%2          # four ranges, two at once
#SBATCH --mem=200M --time=5
#SBATCH --output=primes/%A_%a.out

last=$((SLURM_ARRAY_TASK_ID * 100000))
first=$((last - 99999))
echo "$(seq "$first" "$last" | srun factor | awk 'NF == 2' | wc -l) primes from $first to $last"
