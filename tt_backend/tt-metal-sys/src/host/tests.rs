use std::os::fd::AsRawFd;

use super::*;
use crate::testing::Tree;

fn host_with(cards: &[(u32, &str)]) -> (Tree, Host) {
    let tree = Tree::new();
    for &(number, address) in cards {
        tree.add_card(number, address, BLACKHOLE_PCI_ID);
    }
    tree.write("dev/tenstorrent/by-id/blackhole-1", "");
    let host = Host { root: tree.path("") };
    (tree, host)
}

/// The driver's numbers are not in the order of the addresses.
const THREE_CARDS: [(u32, &str); 3] =
    [(0, "0000:c1:00.0"), (1, "0000:01:00.0"), (2, "0000:41:00.0")];

#[test]
fn one_of_several_cards_is_named_by_its_address_and_is_then_chip_zero() {
    let (_tree, host) = host_with(&THREE_CARDS);
    for (number, address) in THREE_CARDS {
        let Selection { card, chip } = host.select(number, None).unwrap();
        assert_eq!((card.number, card.alone().as_str(), chip), (number, address, 0));
    }
    let refusal = host.select(3, None).unwrap_err().to_string();
    assert!(refusal.contains("card 3 is not among those that there are (1, 2, 0)"), "{refusal}");
}

#[test]
fn the_users_own_list_of_visible_cards_is_followed() {
    let (_tree, host) = host_with(&THREE_CARDS);
    let select =
        |id, list| host.select(id, Some(list)).map(|found| (found.card.number, found.chip));
    assert_eq!(select(0, "1,2").unwrap(), (0, 1));
    assert_eq!(select(2, "c1:00.0, 41:00.0").unwrap(), (2, 0));
    assert_eq!(select(0, "0").unwrap(), (1, 0));
    assert!(select(1, "1,2").unwrap_err().to_string().contains("TT_VISIBLE_DEVICES leaves (2, 0)"));
    assert!(select(0, "").unwrap_err().to_string().contains("(none)"));
}

#[test]
fn a_containers_only_card_is_the_default_whatever_its_number() {
    let (tree, host) = host_with(&[(1, "0000:41:00.0")]);
    for id in [0, 1] {
        let Selection { card, chip } = host.select(id, None).unwrap();
        assert_eq!((card.number, card.alone().as_str(), chip), (1, "0000:41:00.0", 0));
    }
    assert!(host.select(2, None).is_err());
    std::fs::remove_dir_all(tree.path("sys")).unwrap();
    assert_eq!(host.select(1, None).unwrap().card.alone(), "0");
}

#[test]
fn no_card_and_another_chip_are_told_apart() {
    let (tree, host) = host_with(&[]);
    assert!(matches!(host.select(0, None), Err(Error::NoCard(0))));
    tree.add_card(0, "0000:01:00.0", "0x401e");
    assert!(matches!(host.select(0, None), Err(Error::NotBlackhole(0))));
}

/// A robust mutex in a shared file, as tt-umd makes it.
fn robust_mutex(file: &Path) -> usize {
    let file = std::fs::OpenOptions::new().read(true).write(true).open(file).unwrap();
    file.set_len(4096).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is new, large enough for a mutex, and never unmapped.
    unsafe {
        let mutex =
            libc::mmap(std::ptr::null_mut(), 4096, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        let mut attributes = std::mem::zeroed();
        libc::pthread_mutexattr_init(&mut attributes);
        libc::pthread_mutexattr_setpshared(&mut attributes, libc::PTHREAD_PROCESS_SHARED);
        libc::pthread_mutexattr_setrobust(&mut attributes, libc::PTHREAD_MUTEX_ROBUST);
        assert_eq!(libc::pthread_mutex_init(mutex.cast(), &attributes), 0);
        mutex as usize
    }
}

#[test]
fn a_card_is_held_for_as_long_as_the_thread_that_locked_it_lives() {
    let (tree, host) = host_with(&THREE_CARDS);
    let [held, other] = [1, 2].map(|id| host.select(id, None).unwrap().card);
    let mutex = robust_mutex(&tree.write("dev/shm/TT_UMD_LOCK.CHIP_IN_USE_1_PCIe", ""));
    tree.write("proc/driver/tenstorrent/1/pids", "4194303\n0\n4194303\n");
    tree.write("proc/4194303/comm", "python3\n");
    // SAFETY: the mutex is initialised, and stays mapped.
    let lock = move || assert_eq!(unsafe { libc::pthread_mutex_lock(mutex as *mut _) }, 0);

    assert_eq!(host.held_by_another(&held), None);
    let while_held = std::thread::scope(|scope| {
        let look = || (lock(), host.check_card(&held), host.held_by_another(&other));
        scope.spawn(look).join().unwrap()
    });
    let problem = while_held.1.unwrap_err();
    assert!(problem.contains("holds /dev/tenstorrent/1 (python3, process 4194303);"), "{problem}");
    assert_eq!(while_held.2, None);
    assert_eq!(host.check_card(&held).unwrap(), "/dev/tenstorrent/1 is free");
}

#[test]
fn a_card_that_we_could_not_release_is_not_taken_for_anothers() {
    let (tree, host) = host_with(&THREE_CARDS);
    let mutex = robust_mutex(&tree.write("dev/shm/TT_UMD_LOCK.CHIP_IN_USE_0_PCIe", ""));
    // SAFETY: the mutex is initialised, and stays mapped.
    let lock = move || Ok(unsafe { libc::pthread_mutex_lock(mutex as *mut _) });
    assert_eq!(
        crate::owner_thread::run(lock, std::time::Duration::from_secs(60), drop).unwrap(),
        0
    );
    assert_eq!(host.held_by_another(&host.select(0, None).unwrap().card), None);
}

#[test]
fn the_driver_must_be_loaded_and_recent() {
    let (tree, host) = host_with(&[]);
    assert!(host.check_driver().unwrap_err().contains("modprobe"));
    tree.write("sys/module/tenstorrent/version", "1.34\n");
    assert!(host.check_driver().unwrap_err().contains("2.0 or later"));
    tree.write("sys/module/tenstorrent/version", "2.10.0\n");
    assert_eq!(host.check_driver().unwrap(), "tt-kmd 2.10.0");
}

#[test]
fn huge_pages_are_needed_unless_the_iommu_translates() {
    let (tree, host) = host_with(&THREE_CARDS);
    let card = host.select(1, None).unwrap().card;
    let check = || host.check_huge_pages(Some(&card));
    let iommu = "sys/bus/pci/devices/0000:01:00.0/iommu_group/type";
    tree.write(iommu, "DMA-FQ\n");
    assert!(check().unwrap().contains("IOMMU"));

    tree.write(iommu, "identity\n");
    let count = "sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages";
    tree.write(count, "2\n");
    assert!(check().unwrap_err().contains("there are 2 huge pages"));
    tree.write(count, "3\n");
    assert!(check().unwrap_err().contains("/dev/hugepages-1G is not mounted"));
    tree.write("proc/mounts", "hugetlbfs /dev/hugepages-1G hugetlbfs rw,pagesize=1024M 0 0\n");
    assert_eq!(check().unwrap(), "3 of 1 GiB, in /dev/hugepages-1G");
}
