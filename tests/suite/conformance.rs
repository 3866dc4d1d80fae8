//! What every target, and every source's reading of tables, must do. Each case runs on each database.
//!
//! `TRAILGATE_TEST_SQLSERVER_URL` and `TRAILGATE_TEST_ORACLE_URL` name real servers to run on as well.
//! Give each a database for the purpose: the cases drop every table whose name starts with `conform`.

mod contract;
mod programs;
pub mod subject;

macro_rules! cases {
    ($kind:ident: $($(#[$mark:meta])? $module:ident::$case:ident,)*) => {
        $(#[test]
        $(#[$mark])?
        fn $case() {
            super::subject::Subject::new(super::subject::Kind::$kind).into_iter().for_each(super::$module::$case);
        })*
    };
}

macro_rules! on {
    ($($name:ident: $kind:ident,)*) => {
        $(mod $name {
            cases! { $kind:
                programs::values_of_every_type_are_loaded_streamed_and_read_back,
                programs::an_extreme_value_arrives_exactly_or_stops_the_copy,
                programs::awkward_names_and_text_survive,
                programs::large_values_survive_and_outlast_updates_that_omit_them,
                programs::a_wide_table_is_loaded_and_changed,
                programs::keyless_rows_change_one_for_one,
                programs::keys_change_and_change_hands,
                programs::keys_that_differ_in_case_or_spaces_stay_apart_or_stop_the_copy,
                programs::a_truncation_keeps_its_place_among_changes,
                programs::a_refused_row_stops_at_its_transaction_and_resumes,
                programs::collisions_stop_the_replicat_unless_handled,
                programs::a_killed_copy_resumes_with_each_change_applied_once,
                programs::verify_names_the_rows_that_differ,
                programs::a_table_is_altered_renamed_and_reloaded_as_its_source_is,
                contract::a_failed_batch_is_undone_and_its_transaction_goes_on,
                contract::a_key_that_several_rows_share_affects_none,
                contract::a_users_queries_and_conditions_give_exact_values,
                contract::state_is_swapped_only_from_its_stored_version,
            }
        })*
    };
}

on! {
    postgres: Postgres,
    sqlite: Sqlite,
    postgres_odbc: PostgresOdbc,
    sqlite_odbc: SqliteOdbc,
    generic_odbc: GenericOdbc,
    sql_server: SqlServer,
    oracle: Oracle,
}

/// This server is slow, so most cases wait for `--ignored`. It cannot serve the one of awkward names,
/// and takes too long over that of large values.
mod oracle_wire {
    cases! { OracleWire:
        contract::a_failed_batch_is_undone_and_its_transaction_goes_on,
        contract::a_key_that_several_rows_share_affects_none,
        contract::state_is_swapped_only_from_its_stored_version,
        programs::verify_names_the_rows_that_differ,
        #[ignore = "slow"] programs::collisions_stop_the_replicat_unless_handled,
        #[ignore = "slow"] contract::a_users_queries_and_conditions_give_exact_values,
        #[ignore = "slow"] programs::a_table_is_altered_renamed_and_reloaded_as_its_source_is,
        #[ignore = "slow"] programs::a_wide_table_is_loaded_and_changed,
        #[ignore = "slow"] programs::an_extreme_value_arrives_exactly_or_stops_the_copy,
        #[ignore = "slow"] programs::keyless_rows_change_one_for_one,
        #[ignore = "slow"] programs::keys_change_and_change_hands,
        #[ignore = "slow"] programs::keys_that_differ_in_case_or_spaces_stay_apart_or_stop_the_copy,
        #[ignore = "slow"] programs::a_truncation_keeps_its_place_among_changes,
        #[ignore = "slow"] programs::a_refused_row_stops_at_its_transaction_and_resumes,
        #[ignore = "slow"] programs::a_killed_copy_resumes_with_each_change_applied_once,
        #[ignore = "slow"] programs::values_of_every_type_are_loaded_streamed_and_read_back,
    }
}
