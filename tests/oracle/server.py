"""Serves Oracle's protocol on 127.0.0.1 over a PostgreSQL database, until its input closes.

Usage: server.py PORT CONNINFO TRANSCRIPT 12.1|23ai, with the password of every user in PGPASSWORD.

The server is seerdb. This file and dictionary.sql stand in for the parts of Oracle that it lacks, so a
test that passes here shows that Trailgate uses its driver rightly, and not how Oracle behaves.
"""

import os
import re
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psycopg
from seerdb.server.backend import BackendError, Result
from seerdb.server.backends.postgres import PostgresBackend
from seerdb.server.service import serve

PORT, CONNINFO, TRANSCRIPT, VERSION = sys.argv[1:]
USERS = dict.fromkeys(["APP", "HR"], os.environ["PGPASSWORD"])

# Each pattern, and what the server understands in its place.
REWRITES = [
    (r'"([A-Z][A-Z0-9_]*)"', r"\1"),
    (r"\w+SERIALIZE\((?:CONTENT )?(\w+) \w+ CLOB\)", r"CAST(\1 AS VARCHAR2(4000))"),
    (r"^ALTER SESSION SET (TIME_ZONE = '[^']*') .*", r"ALTER SESSION SET \1"),
    (r"TO_CHAR\(([^(),]+), 'SYYYY-MM-DD HH24:MI:SS.FF9[^']*'\)", r"shown(\1)"),
    (r"TO_TIMESTAMP\((:\d+), 'SYYYY[^']*'\)", r"plain_time(\1)"),
    (r"TO_TIMESTAMP_TZ\((:\d+), 'SYYYY[^']*'\)", r"zoned_time(\1)"),
    (r"TO_DSINTERVAL\(", "day_span("),
    (r"CAST\((:1) AS VARCHAR2\(2000\)\)", r"in_latin1(\1)"),
    (r"SYS_CONTEXT\('USERENV', 'CON_ID'\), .*", "COUNT(*), container() FROM containers"),
    (r'^ALTER SESSION SET CONTAINER = "?([^"]*)"?', r"BEGIN move_to('\1'); END;"),
    (r"\bv\$(\w+)", r"v_\1"),
    (r"\b(thread|sequence|\w+_change|data_obj)#", r"\1"),
    (r" WHERE \(ROWNUM <= (\d+)\n\)$", r" LIMIT \1"),
    (r"\n\) WHERE ROWNUM = 1$", r"\n) LIMIT 1"),
    (r"SYS_EXTRACT_UTC\(SYSTIMESTAMP\)", "SYSDATE"),
    (r"\bgroup#", "log_group"),
    (r"(?s)^DECLARE.*LOCAL_TRANSACTION_ID.*", "SELECT redo(NULL) FROM dual"),
    (r"(?s)(FROM \(SELECT.*?\n\))", r"\1 query"),
    (r"\bc\.deferrable\b", "c.deferrability"),
    (
        r"^ALTER TABLE (\w+)\.(\w+) (ADD|DROP) SUPPLEMENTAL LOG (?:GROUP (\w+)|DATA)(?: \((.*)\))?.*",
        r"SELECT set_logging('\1', '\2', '\3', '\4', '\5') FROM dual",
    ),
]
# PostgreSQL's words, for which seerdb lacks Oracle's number.
NUMBERS = {"multiple primary keys": 2260, "is still referenced": 2292, "no such container": 65011}


class Backend(PostgresBackend):
    """Records each statement, raises the faults that a test has asked for, and fills seerdb's gaps."""

    # The last statement, if it had binds, and its result.
    last: tuple[str, Any] = ("", None)

    def admit(self, sql: str) -> str:
        with open(TRANSCRIPT, "a", encoding="utf-8") as transcript:
            transcript.write(sql + "\0")
        for (number,) in ADMIN.execute("SELECT * FROM take_fault(%s)", [sql]):
            raise BackendError("a fault that the test asked for", ora_code=number)
        for pattern, replacement in REWRITES:
            sql = re.sub(pattern, replacement, sql)
        return sql

    def execute(self, sql: str, binds: Sequence[Any] = ()) -> Any:
        # seerdb runs a query of LOBs that found no row a second time, without its binds, and garbles any row
        # that has come meanwhile.
        if binds or sql != self.last[0]:
            self.last = ("", None)
            self.last = (sql if binds else "", self.answer(sql, binds))
        return self.last[1]

    def answer(self, sql: str, binds: Sequence[Any]) -> Any:
        sql, flashbacks = re.subn(r" AS OF SCN :\w+", "", self.admit(sql))
        if "DBMS_STATS" in sql or "SYS.DBMS_LOGMNR" in sql:
            self.commit()
            return Result()
        if sql.startswith(("SELECT set_logging", "SELECT redo")):
            ADMIN.execute(sql.removesuffix(" FROM dual"))
            return Result()
        # There is no PL/SQL to run DDL, so a block's statements are tried in turn.
        choices = [text.replace("''", "'") for text in re.findall(r"EXECUTE IMMEDIATE '((?:[^']|'')*)'", sql)]
        try:
            return super().execute(choices[0] if choices else sql, binds[flashbacks:])
        except BackendError as error:
            if "cannot insert NULL" in str(error) and len(choices) > 1:
                return super().execute(choices[1])
            if broken := re.search(r'violates check constraint "(\w+)"', str(error)):
                raise BackendError(
                    f"check constraint (APP.{broken[1].upper()}) violated", ora_code=2290
                ) from None
            number = next((number for words, number in NUMBERS.items() if words in str(error)), None)
            raise (BackendError(str(error), ora_code=number) if number else error) from None

    def execute_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> Any:
        return super().execute_many(self.admit(sql), rows)


def backend() -> Backend:
    return Backend(CONNINFO, credentials=USERS, presents=VERSION)


backend().close()
ADMIN = psycopg.connect(CONNINFO, autocommit=True, options="-c search_path=public,sys,oracle")
ADMIN.execute(Path(__file__).with_name("dictionary.sql").read_bytes())
threading.Thread(target=lambda: serve("127.0.0.1", int(PORT), backend_factory=backend), daemon=True).start()
sys.stdin.read()
os._exit(0)
