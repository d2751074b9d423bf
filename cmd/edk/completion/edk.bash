# bash completion for edk. Load it with: source <(edk completion bash)
_edk() {
	local word candidate words=()
	for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
		case $word in
		=) continue ;; # bash splits --flag=value in three
		[\"\']*) word=${word:1} word=${word%[\"\']} ;;
		*) word=${word//\\/} ;;
		esac
		words+=("$word")
	done
	[[ ${COMP_WORDS[COMP_CWORD]} == = ]] && words+=("")
	COMPREPLY=()
	while IFS= read -r candidate; do
		case ${COMP_WORDS[COMP_CWORD]} in
		\'*) candidate=${candidate//\'/\'\\\'\'} ;;
		\"*) candidate=$(printf %s "$candidate" | sed 's/["$`\\]/\\&/g') ;;
		*) printf -v candidate %q "$candidate" ;;
		esac
		COMPREPLY+=("$candidate")
	done < <(edk __complete "${words[@]}" 2>/dev/null)
}
complete -o default -F _edk edk
