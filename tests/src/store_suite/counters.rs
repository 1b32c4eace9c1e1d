use super::*;

/// An addition never comes alone: a put beside it makes the commit safe to retry.
fn claim(key: &Key, amount: i64, ceiling: u64) -> Vec<Write> {
    vec![write(&Key::new(partition(), "a"), "claim", Condition::Absent), add(key, amount, ceiling)]
}

pub async fn a_counter_stays_between_zero_and_its_ceiling(store: Arc<dyn Store>) {
    let key = Key::new(partition(), "used");
    for (amount, ceiling, applied, count) in [
        (11, 10, false, None),
        (-1, 10, false, None),
        (7, 10, true, Some(7)),
        (4, 10, false, Some(7)),
        (3, 10, true, Some(10)),
        (0, 10, true, Some(10)),
        (0, 9, false, Some(10)),
        (-2, 1, true, Some(8)),
        (-9, 10, false, Some(8)),
        (-8, 10, true, Some(0)),
    ] {
        let item = count.and_then(|count| counter(&key, count));
        let expected = if applied { Ok(()) } else { failed(1, item.clone()) };
        let result = commit(&*store, claim(&key, amount, ceiling)).await.map(drop);
        assert_eq!(result, expected, "{amount} under {ceiling}");
        assert_eq!(store.get(&key).await, Ok(item));
    }
}

pub async fn a_counter_keeps_every_digit(store: Arc<dyn Store>) {
    let (key, most) = (Key::new(partition(), "used"), i64::MAX.cast_unsigned());
    commit(&*store, claim(&key, i64::MAX - 1, most)).await.unwrap();
    assert_eq!(
        commit(&*store, claim(&key, i64::MAX, most)).await,
        failed(1, counter(&key, most - 1))
    );
    commit(&*store, claim(&key, 1, most)).await.unwrap();
    assert_eq!(store.get(&key).await, Ok(counter(&key, most)));
}

pub async fn a_repeated_commit_counts_once(store: Arc<dyn Store>) {
    let key = Key::new(partition(), "used");
    let stamp = Stamp(SystemClock.random());
    let commit = Commit { stamp, writes: claim(&key, 5, 100).into(), durable: true };
    through_contention(&*store, &commit).await.unwrap();
    // A store either recognises the repeat, or shows the caller its own stamp.
    let again = through_contention(&*store, &commit).await;
    let own = failed(0, record(commit.writes[0].key(), stamp, "claim"));
    assert!(again.is_ok() || again == own, "{again:?}");
    assert_eq!(store.get(&key).await, Ok(counter(&key, 5)));
}

pub async fn racing_additions_fill_a_counter_exactly(store: Arc<dyn Store>) {
    let key = Key::new(partition(), "used");
    assert_eq!(race(&store, (0..40).map(|_| claim(&key, 7, 100))).await, 14);
    assert_eq!(store.get(&key).await, Ok(counter(&key, 98)));
}
