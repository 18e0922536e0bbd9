#compdef infertrace
# Verbs, options and choices are read from the program's --help, so they are those of the program.

local program=${(Q)words[1]/#\~\//$HOME/} verb line name names repeat type text value
local -a help verbs specs match mbegin mend
local MATCH MBEGIN MEND

local -i dashes=${words[(ie)--]}
if (( dashes < CURRENT )); then
  shift $dashes words
  (( CURRENT -= dashes ))
  _normal
  return
fi

help=(${(f)"$(_call_program options ${(q)program} --help 2>/dev/null)"})
for line in $help; do
  if [[ $line == (#b)\ ##infertrace\ ([a-z]##)\ *\ \ ([^\ ]*) ]]; then
    verbs+=("$match[1]:$match[2]")
  fi
done
if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
  _describe verb verbs
  return
fi
if (( ${verbs[(I)${(b)words[2]}:*]} )); then
  verb=$words[2]
  help=(${(f)"$(_call_program options ${(q)program} $verb --help 2>/dev/null)"})
  shift words
  (( CURRENT-- ))
fi

for line in $help; do
  [[ $line == (#b)\ \ (-[^\ ]##)(\ [^\ ]##|)(\ ...|)\ \ ##([^\ ]*) ]] || continue
  names=$match[1] type=${match[2]# } repeat=${match[3]:+*} text=$match[4]
  case ${names#*,}:$type in
    *:(FILE|PATH)) value=_files ;;
    *:PID) value='_sequence _pids' ;;
    *:(FORMAT|KEY)) value="(${${${${text#*: }/ \(default\)/}/ or / }//,/})" ;;
    --runtime:*)
      value=${(M)${(f)"$(_call_program runtimes ${(q)program} --version 2>/dev/null)"}:#runtimes: *}
      value="(${${value#*: }//,/})"
      ;;
    *:\[=[a-z]*) value="(${type//[^a-z]/})" ;;
    *) value=' ' ;;
  esac
  text="[${text//(#m)[\]:]/\\$MATCH}]"
  for name in ${(s:,:)names}; do
    case $name:$type in
      *:) specs+=("$name$text") ;;
      *:\[*) specs+=("$name=-$text::value:$value") ;;
      --*) specs+=("$repeat$name=$text:${type//:/\\:}:$value") ;;
      *) specs+=("$repeat$name+$text:${type//:/\\:}:$value") ;;
    esac
  done
done
if [[ -n $verb ]] && (( ${help[(I)*infertrace $verb *(FILE|BEFORE)*]} )); then
  specs+=('*:file:_files')
fi
_arguments : $specs
