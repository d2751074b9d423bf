#compdef edk
# zsh completion for edk. Load it, after compinit, with: source <(edk completion zsh)
_edk() {
	local -a candidates
	candidates=(${(f)"$(edk __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
	compadd -a candidates || _files
}
if [[ $funcstack[1] == _edk ]]; then
	_edk "$@"
else
	compdef _edk edk
fi
