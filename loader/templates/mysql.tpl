# Loads FORMATASCII SQLLOADER into an empty MySQL or MariaDB table with their client, all rows or none.
# "Loader files" in the manual explains the tokens. A copy in the home is used in place of this one.
?loader mysql

?file ?table.ctl
# An awk program that turns the records into INSERTs, since LOAD DATA LOCAL cuts and skips what does not fit.
BEGIN {
    table = "?target"
    columns = "?columns"
    split("?fields", kind, " ")
    print "SET NAMES utf8mb4, time_zone = '+00:00', foreign_key_checks = 0,"
    print "    sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';"
    print "CREATE TEMPORARY TABLE trailgate_load (held int, lost bigint, CONSTRAINT \"the table already holds rows\" CHECK (held = 0),"
    print "                                       CONSTRAINT \"not every row was loaded\" CHECK (lost = 0)) ENGINE = InnoDB;"
    print "START TRANSACTION;\nINSERT INTO trailgate_load (held) SELECT EXISTS (SELECT 1 FROM " table ")"
    RS = "\036"
    while ((getline record < "?datafile") > 0 && (!row++ || (record = substr(record, 2)) != "")) {
        printf "%s(%s)", bytes ?? "," : ";\nINSERT INTO " table " (" columns ") VALUES ", values(record)
        if ((bytes += length(record)) > 250000) bytes = 0
    }
    print ";\nINSERT INTO trailgate_load (lost) SELECT " rows " - count(*) FROM " table ";\nCOMMIT;"
}

function values(rest,    column, list, is_quoted) {
    for (column = 1; rest != ""; column++) {
        is_quoted = match(rest, /^("[^"]*")+/)
        if (!is_quoted) match(rest, /^[^,]*/)
        list = list (column > 1 ?? "," : "") constant(substr(rest, 1 + is_quoted, RLENGTH - 2 * is_quoted), is_quoted, column)
        rest = substr(rest, RLENGTH + 2)
    }
    return list
}

function constant(text, is_quoted, column) {
    if (text == "" && !is_quoted) return kind[column] ~ /!/ ?? stop(column, "is NULL") : "NULL"
    if (kind[column] ~ /bytes/) return "X'" substr(text, 3) "'"
    if (kind[column] ~ /integer/ && text ~ /^-??[0-9]+$/) return text
    if (kind[column] ~ /instant/ && !sub(/\+00:00$/, "", text)) stop(column, "is not in UTC")
    gsub(/""/, "\"", text)
    gsub(/'/, "''", text)
    return "'" text "'"
}

function stop(column, reason) {
    print "error: in row " row ", column " column " " reason > "/dev/stderr"
    exit 1
}

?file ?table.run
#!/bin/bash
set -euo pipefail
[[ -v TRAILGATE_PASSWORD ]] || exec ?login bash "$0"
cd "$(dirname "$0")"
data=?datafile
?checks

url=?database
[[ $url =~ ^mysql://([^@]*)@(.*):([0-9]+)/([^??]*)$ ]] || refuse "the client cannot take the settings in the target's URL; give them in ~/.my.cnf"
part() { printf '%b' "${BASH_REMATCH[$1]//%/\\x}"; }
[[ -z $TRAILGATE_PASSWORD ]] || export MYSQL_PWD=$TRAILGATE_PASSWORD
LC_ALL=C awk -v rows="$rows" -f ./?table.ctl |
    "$(command -v mariadb || echo mysql)" --binary-mode --default-character-set=utf8mb4 --max-allowed-packet=1G --protocol=tcp \
        --user="$(part 1)" --host="$(part 2 | tr -d '[]')" --port="$(part 3)" --database="$(part 4)"
printf 'Loaded %s rows into %s.\n' "$rows" ?target
