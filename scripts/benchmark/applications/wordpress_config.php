<?php
// The benchmark's wp-config.php. The site is cut off from the network, and runs nothing by the clock.
$constants = [
    'DB_HOST' => getenv('BENCH_DATABASE'), 'DB_NAME' => 'shop', 'DB_CHARSET' => 'utf8mb4', 'DB_COLLATE' => '',
    'DB_USER' => 'app', 'DB_PASSWORD' => getenv('BENCH_PASSWORD'),
    'WP_HOME' => getenv('BENCH_ORIGIN'), 'WP_SITEURL' => getenv('BENCH_ORIGIN'),
    'DISABLE_WP_CRON' => true, 'AUTOMATIC_UPDATER_DISABLED' => true,
];
array_map('define', array_keys($constants), $constants);
$table_prefix = 'wp_';

require_once ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_wp_mail', fn() => true);
add_filter('pre_http_request', fn() => new WP_Error('no_network', 'The benchmark has no network.'));
// All comments come from one address, faster than WordPress allows.
add_filter('comment_flood_filter', fn() => false, PHP_INT_MAX);
add_action('admin_init', function () {
    remove_action('admin_init', '_maybe_update_core');
    remove_action('admin_init', '_maybe_update_plugins');
    remove_action('admin_init', '_maybe_update_themes');
}, 0);

require_once ABSPATH . 'wp-settings.php';
