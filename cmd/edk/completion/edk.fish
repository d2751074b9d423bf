# fish completion for edk. Load it with: edk completion fish | source
function __edk_complete
	set -l words (commandline -opc)
	set -e words[1]
	set -l word (commandline -ct | string unescape)
	set -l candidates (edk __complete $words "$word" 2>/dev/null)
	if set -q candidates[1]
		printf '%s\n' $candidates
	else
		__fish_complete_path (commandline -ct)
	end
end
complete -c edk -f -a '(__edk_complete)'
