# shellcheck shell=bash
# Completion for infertrace. Verbs, options and choices are read from its --help, so they are those of the program.

# Offers those of the other arguments that start with the first.
_infertrace_offer() {
  local candidate
  for candidate in "${@:2}"; do
    [[ $candidate != "$1"* ]] || COMPREPLY+=("$candidate")
  done
}

_infertrace_files() {
  compopt -o filenames
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$1")
}

# Takes the program, the word so far, the option and its line in the help.
_infertrace_value() {
  local current=$2 option=$3 type text choices=()
  read -r _ type text <<<"$4"
  case $option:$type in
    *:FILE | *:PATH) _infertrace_files "$current" ;;
    *:PID)
      choices=(/proc/[0-9]*)
      choices=("${choices[@]#/proc/}")
      [[ $current != *,* ]] || choices=("${choices[@]/#/${current%,*},}")
      ;;
    *:FORMAT | *:KEY)
      text=${text#*: } text=${text/ (default)/} text=${text/ or / }
      read -r -a choices <<<"${text//,/}"
      ;;
    --runtime:*) read -r -a choices < <("$1" --version 2>/dev/null | sed -n 's/,//g; s/^runtimes: //p') ;;
    *:'[='[a-z]*) choices=("${type//[^a-z]/}") ;;
  esac
  _infertrace_offer "$current" "${choices[@]}"
}

_infertrace() {
  local IFS=$' \t\n' program=${1/#\~\//$HOME/} current=$2 option=$3 verb='' verbs help line index names
  COMPREPLY=()
  for ((index = 1; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- ]]; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((index + 1))
      else
        compopt -o bashdefault -o default
      fi
      return
    fi
  done

  help=$("$program" --help 2>/dev/null) || return
  mapfile -t verbs < <(sed -En 's/^ +infertrace ([a-z]+) .*/\1/p' <<<"$help")
  if ((COMP_CWORD > 1)) && [[ " ${verbs[*]} " == *" ${COMP_WORDS[1]} "* ]]; then
    verb=${COMP_WORDS[1]}
    help=$("$program" "$verb" --help 2>/dev/null)
  fi

  # Bash makes three words of LIB:GLOB, and of --option=value.
  [[ ${COMP_WORDS[COMP_CWORD]} != : && $option != : ]] || return
  local is_joined=''
  if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
    is_joined=yes current=''
  elif [[ $option == = ]]; then
    is_joined=yes option=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  local takes_value='^  [^ ]+ [A-Z]' options=()
  while IFS= read -r line; do
    [[ $line == '  -'* ]] || continue
    read -r names _ <<<"$line"
    if [[ ,$names, == *,"$option",* && ($is_joined || $line =~ $takes_value) ]]; then
      _infertrace_value "$program" "$current" "${names#*,}" "$line"
      return
    fi
    options+=("${names#*,}")
  done <<<"$help"

  local takes_files="infertrace $verb [^ ]*( [|] )?(FILE|BEFORE)"
  if [[ $current != -* ]] && ((COMP_CWORD == 1)); then
    _infertrace_offer "$current" "${verbs[@]}"
  elif [[ $current != -* && $help =~ $takes_files ]]; then
    _infertrace_files "$current"
  else
    _infertrace_offer "$current" "${options[@]}"
  fi
}

complete -F _infertrace infertrace
